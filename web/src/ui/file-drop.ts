import { useEffect, useEffectEvent, useState } from "react";

/** Takes files that are dropped anywhere in the window. Says whether some are being dragged over it. */
export function useFileDrop(onDrop: (files: FileList) => void): boolean {
  const [isOver, setOver] = useState(false);
  const onDrag = useEffectEvent((event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    // Otherwise the browser leaves the app and opens the file.
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") onDrop(event.dataTransfer.files);
  });
  useEffect(() => {
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      window.addEventListener(type, (event) => onDrag(event), { signal: listening.signal });
    }
    return () => listening.abort();
  }, []);
  return isOver;
}
