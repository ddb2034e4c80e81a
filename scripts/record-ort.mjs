// Records what the applications in tests/applications give on the real onnxruntime-web, in Chromium.
//
//   node scripts/record-ort.mjs [part of a task's name]
import fs from 'node:fs';
import { CASES } from '../tests/applications/cases.mjs';
import { launchOffline, RECORDS, runInBrowser } from '../tests/applications/run.mjs';
import { peerProject } from './onnx-libraries.mjs';

const records = fs.existsSync(RECORDS) ? JSON.parse(fs.readFileSync(RECORDS, 'utf8')) : {};
const isFirstOfTask = (own) => own === CASES.find(({ task }) => task === own.task);
const browser = await launchOffline();
try {
  for (const own of CASES.filter(isFirstOfTask).filter(({ task }) => task.includes(process.argv[2] ?? ''))) {
    const { result } = await runInBrowser(browser, peerProject(), own, '/node_modules/onnxruntime-web/dist/');
    records[own.task] = { ...result, values: result.values?.map((value) => Number(value.toFixed(7))) };
    console.log(own.task, result.text ?? '');
    const lines = Object.entries(records).map((entry) => entry.map((part) => JSON.stringify(part)).join(': '));
    fs.writeFileSync(RECORDS, `{\n${lines.join(',\n')}\n}\n`);
  }
} finally {
  await browser.close();
}
