// Preloaded into server-everything, which would listen on every interface. It prints the free port that it got.
const { Server } = require("node:net");

const { listen } = Server.prototype;
Server.prototype.listen = function onLoopback() {
  return listen.call(this, 0, "127.0.0.1", () => console.log(`port ${this.address().port}`));
};
