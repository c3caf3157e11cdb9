import { Socket } from "node:net";

// Loaded with --import into a daemon that is given random settings. Whatever address they come to, it reaches none.

const connect = Socket.prototype.connect;

Socket.prototype.connect = function (...args) {
  if (args.flat()[0]?.path) return connect.apply(this, args);
  this.connecting = true;
  setImmediate(() => this.destroy(Object.assign(new Error("connect ECONNREFUSED"), { code: "ECONNREFUSED" })));
  return this;
};
