// Usage: node stall.mjs PATTERN FILE COMMAND...
// Runs a command, and passes lines both ways until one matches the pattern. It then makes
// the file and passes nothing more, so a test can kill everything at that very point.
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [pattern, file, program, ...args] = process.argv.slice(2);
const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
let stalled = false;

function pass(input, output) {
  createInterface({ input }).on("line", (line) => {
    if (!stalled && new RegExp(pattern).test(line)) {
      stalled = true;
      writeFileSync(file, "stalled");
    }
    if (!stalled) output.write(line + "\n");
  });
}

pass(process.stdin, child.stdin);
pass(child.stdout, process.stdout);
