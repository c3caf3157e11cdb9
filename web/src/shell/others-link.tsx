import { useNavigate, useSearch } from "@tanstack/react-router";
import { Button } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";

/** Where an owner lands who opens an invitation that is not theirs. */
export function OthersLink() {
  const { link } = useSearch({ strict: false });
  const navigate = useNavigate();
  const close = () => navigate({ to: "/", replace: true });
  if (link !== "other") return null;
  return (
    <Dialog title="That link is for someone else" onClose={close}>
      <p>It is still good, so pass it on to them. You stay signed in as yourself.</p>
      <div className="row dialog-actions">
        <Button variant="primary" onClick={close}>
          Got it
        </Button>
      </div>
    </Dialog>
  );
}
