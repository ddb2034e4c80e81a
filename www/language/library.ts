// Transformers.js as it is published. It is no package of the project, so these are the types of what the demo calls.

export interface Message {
  role: 'user' | 'assistant';
  content: string;
}

export interface Pipelines {
  'feature-extraction': (text: string, options: object) => Promise<{ data: Float32Array }>;
  'automatic-speech-recognition': (samples: Float32Array, options: object) => Promise<{ text: string }>;
  'text-generation': (chat: Message[], options: object) => Promise<unknown>;
}

export type Task = keyof Pipelines;

export type Pipeline<Of extends Task> = Pipelines[Of] & { tokenizer: { chat_template?: string } };

interface StreamerOptions {
  skip_prompt: boolean;
  callback_function(text: string): void;
  token_callback_function?(): void;
}

export interface Library {
  env: object;
  pipeline<Of extends Task>(task: Of, model: string, options: object): Promise<Pipeline<Of>>;
  TextStreamer: new (tokenizer: object, options: StreamerOptions) => object;
}

export const importLibrary = (): Promise<Library> =>
  import(new URL('../downloads/transformers/transformers.js', location.href).href);
