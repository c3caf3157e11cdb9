import { useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import type { History } from "./history.ts";

/** How near an end of the stretch the reader gets before it moves. */
const AHEAD_PX = 1200;
const AT_END_PX = 40;

/** A message in view, where it is in the list, and how far from the top of the view. */
interface Mark {
  row: HTMLElement;
  top: number;
  gap: number;
}

/** Keeps the view at the end while the reader is there, and on the same message while they are not. */
export function useScrolling(history: History, sought: string | undefined) {
  const ref = useRef<HTMLDivElement>(null);
  const position = useRef({ follows: !sought, seeks: sought, scrollTop: 0, mark: undefined as Mark | undefined });
  const [isAway, setAway] = useState(Boolean(sought));

  const hold = useEffectEvent(() => {
    const [view, now] = [ref.current, position.current];
    if (!view) return;
    const found = now.seeks && rowsOf(view).find((row) => row.dataset.id === now.seeks);
    if (found) {
      now.seeks = undefined;
      view.scrollTop = found.offsetTop - view.clientHeight / 3;
      found.focus({ preventScroll: true });
      setAway(history.hasLater || distanceToEnd(view) > AT_END_PX);
    } else if (now.follows) {
      view.scrollTop = view.scrollHeight;
    } else if (now.mark?.row.isConnected && now.mark.row.offsetTop !== now.mark.top) {
      view.scrollTop = now.mark.row.offsetTop - now.mark.gap;
    }
    now.scrollTop = view.scrollTop;
    now.mark = markOf(view);
  });

  useLayoutEffect(() => {
    if (history.messages.length > 0) hold();
  }, [history.messages]);

  useEffect(() => {
    const observer = new ResizeObserver(() => hold());
    for (const element of [ref.current, ref.current?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  function onScroll() {
    const [view, now] = [ref.current, position.current];
    if (!view) return;
    const toEnd = distanceToEnd(view);
    // Growing text also leaves the end behind, but only the reader scrolls up.
    if (toEnd < AT_END_PX && !history.hasLater) now.follows = true;
    else if (view.scrollTop < now.scrollTop) now.follows = false;
    now.scrollTop = view.scrollTop;
    now.mark = markOf(view);
    setAway(!now.follows);

    if (now.follows) return history.moveTo(undefined);
    const isNearEdge = (history.hasEarlier && view.scrollTop < AHEAD_PX) || (history.hasLater && toEnd < AHEAD_PX);
    if (isNearEdge && !history.isMoving) history.moveTo(now.mark?.row.dataset.id);
  }

  function toLatest() {
    position.current.follows = true;
    setAway(false);
    history.moveTo(undefined);
    ref.current?.scrollTo({ top: ref.current.scrollHeight });
  }

  return { ref, onScroll, isAway, toLatest };
}

const rowsOf = (view: HTMLElement) => [...view.querySelectorAll<HTMLElement>("[data-id]")];

const distanceToEnd = (view: HTMLElement) => view.scrollHeight - view.scrollTop - view.clientHeight;

function markOf(view: HTMLElement): Mark | undefined {
  const row = rowsOf(view).find((one) => one.offsetTop + one.offsetHeight > view.scrollTop);
  return row && { row, top: row.offsetTop, gap: row.offsetTop - view.scrollTop };
}
