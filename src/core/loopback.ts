/** The host names under which a browser reaches its own machine. */
export const LOOPBACK_NAMES = ["127.0.0.1", "localhost", "[::1]"];
