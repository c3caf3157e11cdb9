import type { TerminalInfo } from "../../../../src/core/ports/terminal.ts";
import { api } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { Failure } from "../../ui/status.tsx";
import { MODES } from "./modes.ts";

export function EndButton({ terminal: { id, mode } }: { terminal: TerminalInfo }) {
  const { end, warning } = MODES[mode];
  const action = () => api("DELETE", "/api/terminals/{id}", { path: { id } });
  const ending = useAction(action);
  return warning ? (
    <ConfirmButton small title={`${end}?`} detail={warning} confirm={end} action={action}>
      {end}
    </ConfirmButton>
  ) : (
    <>
      <Failure error={ending.error} />
      <Button small busy={ending.isPending} onClick={() => ending.mutate()}>
        {end}
      </Button>
    </>
  );
}
