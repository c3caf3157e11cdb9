import { expect, test } from "vitest";
import { programsIn } from "./shell-programs.ts";

test.each([
  ["./check.sh --all src/main.ts", ["./check.sh"]],
  ["CI=1 exec bin/lint | tee logs/out && node --no-warnings tools/a.js", ["bin/lint", "tools/a.js"]],
  ['. "$(dirname -- "$0")/_/husky.sh"', ["/hooks/_/husky.sh"]],
  [`source "\${0%/*}/common"`, ["/hooks/common"]],
  ['"$(git rev-parse --show-toplevel)/scripts/my check"', ["./scripts/my check"]],
  ['if "$CLAUDE_PROJECT_DIR"/a.sh; then $HOME/b.sh; fi', ["./a.sh", "~/b.sh"]],
  ["/usr/bin/env python3 check.py", ["check.py"]],
  ["sh -c 'bin/inner -x'", ["bin/inner"]],
  ["for f in $(tools/list); do eslint $f; done", ["tools/list"]],
  ["npm test; python -m pytest; git diff origin/main # ./not-this", []],
  ["prettier \\\n src/a.ts; files=(\n src/b.ts\n)\ncat <<EOF\nsrc/c.ts\nEOF", []],
])("%j starts %j", (commands, programs) => {
  expect(programsIn(commands, "/hooks")).toEqual(programs);
});
