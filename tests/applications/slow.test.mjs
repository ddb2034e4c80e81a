import { CASES } from './cases.mjs';
import { testApplications } from './suite.mjs';

await testApplications(CASES.filter(({ isSlow }) => isSlow));
