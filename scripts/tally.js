/**
 * Counts the tests in Vitest's JSON report. Nothing that went wrong may add up to "0 failed": a file that failed
 * outside its tests counts as one, and so does a run that failed outside its files.
 * @param {{ status: string, assertionResults: { status: string }[] }[]} files
 * @param {boolean} succeeded Whether Vitest exited with 0.
 */
export function tally(files, succeeded) {
  let passed = 0;
  let failed = 0;
  for (const { status, assertionResults: tests } of files) {
    passed += tests.filter((test) => test.status === "passed").length;
    failed += Math.max(tests.filter((test) => test.status === "failed").length, status === "failed" ? 1 : 0);
  }
  return { passed, failed: Math.max(failed, succeeded ? 0 : 1) };
}
