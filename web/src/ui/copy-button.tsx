import { Check, Copy, X } from "lucide-react";
import { useEffect, useState } from "react";
import { IconButton } from "./button.tsx";

const OUTCOMES = {
  copied: { label: "Copied", Icon: Check },
  refused: { label: "The browser refused to copy. Select the text instead", Icon: X },
};

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }) {
  const [outcome, setOutcome] = useState<keyof typeof OUTCOMES>();
  useEffect(() => {
    if (!outcome) return;
    const timer = setTimeout(() => setOutcome(undefined), 2000);
    return () => clearTimeout(timer);
  }, [outcome]);

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("copied");
    } catch {
      setOutcome("refused");
    }
  }

  const shown = outcome ? OUTCOMES[outcome] : { label, Icon: Copy };
  return (
    <IconButton small label={shown.label} onClick={copy}>
      <shown.Icon />
    </IconButton>
  );
}
