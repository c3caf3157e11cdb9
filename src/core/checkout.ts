/** The branch that a thread's own checkout works on. */
export const branchOf = (threadId: string) => `tandem/thread-${threadId.slice(-8)}`;

/** Follows the field's name in an error. */
export const notARepository = (workspace: string) =>
  `is per-thread, but ${workspace} is not the top of a git repository. Name that top, run \`git init\` and commit there, or set "checkout" to in-place`;
