import { byId } from './dom.js';
import { inspect, startInspector } from './inspect/view.js';
import { startChat } from './language/chat.js';
import { startSearch } from './language/search.js';
import { showSound, startSpeech } from './language/speech.js';
import { startRace } from './race/view.js';
import { showPhoto, startVision, stopCamera } from './vision/view.js';

startVision();
startSearch();
startSpeech();
startChat();
startInspector();
startRace(stopCamera);

/** Gives the id of the place where they went. What is neither a picture nor a sound is taken for a model. */
function take(file: File, others: File[]): string {
  if (file.type.startsWith('image/')) {
    void showPhoto(file);
    return 'stage';
  }
  if (file.type.startsWith('audio/')) {
    showSound(file);
    return 'speech';
  }
  inspect([file, ...others]);
  return 'inspector';
}

// Files may be dropped anywhere. Text that is dragged is left to the fields.
const hasFiles = (event: DragEvent) => event.dataTransfer?.types.includes('Files');
document.ondragover = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  document.body.classList.add('dragging');
};
document.ondragleave = () => document.body.classList.remove('dragging');
document.ondrop = (event) => {
  document.body.classList.remove('dragging');
  const [file, ...others] = event.dataTransfer?.files ?? [];
  if (!file) return;
  event.preventDefault();
  byId(take(file, others)).scrollIntoView({ block: 'start' });
};
