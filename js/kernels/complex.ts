// Kernels of complex numbers. Their arithmetic is in ./elements.ts.
import { elementCount } from '../engine/dtype.js';
import { expectShape, fail } from './attrs.js';
import { cast, toFloat, unary } from './elements.js';
import { kernel, type Kernel, type Scope, type Tensor } from './kernel.js';
import { reshape } from './views.js';

function expectComplex(x: Tensor): Tensor {
  return x.dtype === 'complex64' ? x : fail(`the input must be of type complex64, not ${x.dtype}`);
}

function complex(scope: Scope, [real, imag]: [Tensor, Tensor]): Tensor {
  expectShape(imag.shape, real.shape, 'the imaginary part');
  const parts = [real, imag].map((part) => reshape(toFloat(scope, part), [elementCount(real.shape), 1]));
  return reshape(scope.apply('Reinterpret', [scope.apply('Concat', parts, 1)]), real.shape);
}

function imag(scope: Scope, [input]: [Tensor]): Tensor {
  const parts = scope.apply('Reinterpret', [expectComplex(input)]);
  return scope.apply('View', [parts], 1, [{ len: elementCount(input.shape), stride: 2 }], input.shape);
}

const fourier = (inverse: boolean): Kernel => kernel(['input'], (scope, inputs) => scope.apply('Fft', inputs, inverse));

export const COMPLEX = {
  Complex: kernel(['real', 'imag'], complex),
  ComplexAbs: kernel(['x'], (scope, [x]) => unary(scope, 'Abs', expectComplex(x))),
  FFT: fourier(false),
  IFFT: fourier(true),
  Imag: kernel(['input'], imag),
  Real: kernel(['input'], (scope, [input]) => cast(scope, expectComplex(input), 'float32')),
};
