import { expect, test } from "vitest";
import { programsIn } from "./shell-programs.ts";

test.each([
  ["./check --all src/main.ts", ["check"]],
  ["CI=1 exec bin/lint | tee logs/out && node --no-warnings tools/a.js src/b.js", ["bin/lint", "tools/a.js"]],
  ['. "$(dirname -- "$0")/_/husky.sh"', ["/hooks/_/husky.sh"]],
  [`source "\${0%/*}/common"`, ["/hooks/common"]],
  ['"$(git rev-parse --show-toplevel)/scripts/my check"', ["scripts/my check"]],
  ['if "$CLAUDE_PROJECT_DIR"/a; then $HOME/b; fi', ["a", "~/b"]],
  ["/usr/bin/env python3 check.py", ["/usr/bin/env", "check.py"]],
  ["bash -euo pipefail tools/a; timeout 60 tools/b; flock x tools/c.sh", ["tools/a", "tools/b", "tools/c.sh"]],
  ["uv run hooks/a.py; npx tsx hooks/b.ts; poetry run python c.py", ["hooks/a.py", "hooks/b.ts", "c.py"]],
  ['DIR=$(dirname "$0"); sh "$DIR/../tools/a"', ["/tools/a"]],
  ['TOP="$(cd "$(dirname "$0")/.." && pwd)"\nLINT=$TOP/tools/lint\n"$LINT"', ["/tools/lint"]],
  ["(cd web && ./check)", ["check", "web/check"]],
  ["sh -ec 'bin/inner -x'", ["bin/inner"]],
  ["for hook in hooks.d/*; do $hook; done; run-parts more.d", ["hooks.d/", "more.d/"]],
  ["for f in $(tools/list) src/*; do eslint $f; done", ["tools/list"]],
  ["npm test; python -m pytest tests/a.py; uv run ruff src/a.py; git diff origin/main # ./not-this", []],
  ["prettier \\\n src/a.ts; files=(\n src/b.ts\n)\ncat <<EOF\nsrc/c.ts\nEOF", []],
  ["case $f in\n src/*) echo see tools/a.sh ;; esac; shellcheck tools/*.sh", []],
])("%j starts %j", (commands, programs) => {
  expect(programsIn(commands, "/hooks")).toEqual(programs);
});
