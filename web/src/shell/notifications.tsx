import { Bell, BellRing } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client.ts";
import { useAction } from "../api/hooks.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Failure, Notice } from "../ui/status.tsx";
import { usePush } from "./push.ts";

export function NotificationsButton() {
  const [isOpen, setOpen] = useState(false);
  const { isOn, obstacle, isBusy, error, turnOn, turnOff } = usePush();
  const test = useAction(() => api("POST", "/api/push/test"));
  return (
    <>
      <IconButton label={`Notifications: ${isOn ? "on" : "off"}`} onClick={() => setOpen(true)}>
        {isOn ? <BellRing /> : <Bell />}
      </IconButton>
      {isOpen && (
        <Dialog title="Notifications" onClose={() => setOpen(false)}>
          <p>
            While you are not looking, Tandem tells you of an answer, an approval, a question, a failure or a hold. If
            none of your devices has notifications on, it writes to you in your chat app.
          </p>
          {obstacle && <Notice tone="warn">{obstacle}</Notice>}
          {isOn && !error && <Notice tone="good">They are on for this device.</Notice>}
          <Failure error={error ?? test.error} />
          {!obstacle && (
            <div className="row">
              <Button variant={isOn ? undefined : "primary"} busy={isBusy} onClick={isOn ? turnOff : turnOn}>
                {isOn ? "Turn off" : "Turn on for this device"}
              </Button>
              {isOn && (
                <Button busy={test.isPending} onClick={() => test.mutate()}>
                  Send a test
                </Button>
              )}
            </div>
          )}
        </Dialog>
      )}
    </>
  );
}
