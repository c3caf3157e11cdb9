/** A phone's keyboard has no Shift+Enter, and covers half the screen when it comes unasked. */
export const isTouch = () => matchMedia("(pointer: coarse)").matches;
