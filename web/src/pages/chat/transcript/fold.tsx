import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";

/** Its children exist only while it is open. */
export function Fold({ summary, children }: { summary: ReactNode; children: ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="fold" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <ChevronRight />
        {summary}
      </summary>
      {isOpen && children}
    </details>
  );
}
