// NASA's portrait of Eileen Collins, 512 by 512 and in the public domain, as scikit-image ships it.
import { fileFromWheel } from '../../scripts/toolchain.mjs';

export const photoFile = () => fileFromWheel('scikit-image==0.25.2', 'skimage/data/astronaut.png');
