// The options of the conversions between a tensor and a picture.

export type ImageFormat = 'RGB' | 'RGBA' | 'BGR' | 'RBG';
export type ImageTensorLayout = 'NHWC' | 'NCHW';

type PerChannel = number | [number, number, number] | [number, number, number, number];

export interface OptionsNormalizationParameters {
  /** A tensor's value is `(color + bias) / mean`, for a color from 0 to 255. By default, `bias` is 0 and `mean` 255. */
  norm?: { bias?: PerChannel; mean?: PerChannel };
}

export interface TensorFromImageDataOptions extends OptionsNormalizationParameters {
  resizedHeight?: number;
  resizedWidth?: number;
  /** By default `'RGB'`, but `'RGBA'` for an `<img>`, as in ORT. */
  tensorFormat?: ImageFormat;
  tensorLayout?: ImageTensorLayout;
  /** `'uint8'` keeps the colors as they are. */
  dataType?: 'float32' | 'uint8';
}
export type TensorFromImageElementOptions = TensorFromImageDataOptions;
export type TensorFromImageBitmapOptions = TensorFromImageDataOptions;
export type TensorFromUrlOptions = TensorFromImageDataOptions & { height?: number; width?: number };

export interface TensorToImageDataOptions extends OptionsNormalizationParameters {
  tensorLayout?: ImageTensorLayout;
  /** The order of the tensor's channels. */
  format?: ImageFormat;
}
export type TensorToDataUrlOptions = TensorToImageDataOptions;
