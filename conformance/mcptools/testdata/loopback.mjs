// Makes a Node server listen on loopback alone, and print its port.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, listening) {
  this.once("listening", () => console.log(`port ${this.address().port}`));
  return listen.call(this, Number(port), "127.0.0.1", listening);
};
