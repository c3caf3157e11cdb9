/** The branch that a thread's own checkout works on. */
export const branchOf = (threadId: string) => `tandem/thread-${threadId.slice(-8)}`;
