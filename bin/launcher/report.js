/**
 * Writes to stderr, because stdout belongs to the command: `tandem token` prints a token and nothing else.
 * @param {unknown} news A sentence or an error.
 */
export function say(news) {
  console.error(`tandem: ${news instanceof Error ? news.message : news}`);
}

/**
 * @param {unknown} reason
 * @returns {never}
 */
export function fail(reason) {
  say(reason);
  process.exit(1);
}
