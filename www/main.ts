import { inspect, startInspector } from './inspect/view.js';
import { startRace } from './race/view.js';
import { showPhoto, startVision, stopCamera } from './vision/view.js';

startVision();
startInspector();
startRace(stopCamera);

// A file may be dropped anywhere: a picture goes to the stage, and anything else is taken for a model.
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add('dragging');
};
document.ondragleave = () => document.body.classList.remove('dragging');
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove('dragging');
  const file = event.dataTransfer?.files[0];
  if (!file) return;
  const isPicture = file.type.startsWith('image/');
  void (isPicture ? showPhoto(file) : inspect(file));
  document.querySelector(isPicture ? '#stage' : '#inspector')!.scrollIntoView({ block: 'start' });
};
