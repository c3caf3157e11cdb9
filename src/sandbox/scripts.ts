import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Comments are left out, since a script shows in the list of processes, where an agent's `pkill -f` would match them. */
const read = (name: string) =>
  readFileSync(join(import.meta.dirname, "scripts", name), "utf8").replace(/^ *#(?!!).*$/gm, "");

/**
 * The Perl and shell that run on the sandbox's boundary, where Node is absent or cannot make the system calls. They are
 * read at the start, so an upgrade changes nothing under a running daemon. The build puts a copy beside its own files.
 */
export const SCRIPTS = {
  chromiumFlags: read("chromium-flags.sh"),
  chromiumHeadless: read("chromium-headless.sh"),
  entry: read("entry.sh"),
  gitCheckout: read("git-checkout.sh"),
  gitDetach: read("git-detach.sh"),
  gitExchange: read("git-exchange.sh"),
  gitSnapshot: read("git-snapshot.sh"),
  gitWrapper: read("git-wrapper.sh"),
  landlock: read("landlock.pl"),
  listen: read("listen.pl"),
  probe: read("probe.sh"),
  pty: read("pty.pl"),
  readFile: read("read-file.pl"),
  refusals: read("refusals.pl"),
  routes: read("routes.sh"),
  selfMounts: read("self-mounts.pl"),
};
