// Makes a program's globals, and returns the functions that the engine calls. A
// program may replace any built-in, so those that carry its calls are taken first.
(toolList, sendCall, sendText, sendImage, readClock) => {
  "use strict";
  const { parse, stringify, rawJSON } = JSON;
  const { BigInt, Error, Map, Number, Promise, RangeError, Set, String, TypeError } = globalThis;
  const { abs } = Math;
  const { isFinite, MAX_SAFE_INTEGER } = Number;
  const { apply, construct } = Reflect;
  const { exec } = RegExp.prototype;
  const match = (pattern, text) => apply(exec, pattern, [text]);

  // Numbers

  // decimal splits a number's text into digits * 10 ** power.
  function decimal(source) {
    const parts = match(/^(-?)(\d+)(?:\.(\d+))?(?:e([-+]?\d+))?$/i, source);
    const all = parts[2] + (parts[3] ?? "");
    let end = all.length;
    while (end > 1 && all[end - 1] === "0") end--;
    return { sign: parts[1], digits: all.slice(0, end), power: +(parts[4] ?? 0) + parts[2].length - end };
  }

  // A large Number is trusted not to be a rounded integer only if it is a short float, such as 6.02e23.
  const isFloat = (number, source) =>
    abs(number) >= 1e21 && isFinite(number) && match(/e/i, source) && decimal(source).digits.length <= 15;

  function exact(value, source) {
    if (typeof value !== "number" || abs(value) <= MAX_SAFE_INTEGER || !source || isFloat(value, source)) return value;
    const { sign, digits, power } = decimal(source);
    if (power < 0) return value;
    if (power > source.length + 1000) throw new RangeError(`the number ${source} is too large`);
    return BigInt(sign + digits) * 10n ** BigInt(power);
  }

  function decode(json, reviver) {
    json = String(json);
    if (!match(/\d{16}|\d[eE]\+?\d/, json)) return parse(json, reviver);
    return parse(json, function (key, value, context) {
      value = exact(value, context.source);
      return typeof reviver === "function" ? apply(reviver, this, [key, value, context]) : value;
    });
  }

  function checked(number) {
    if (abs(number) > MAX_SAFE_INTEGER && isFinite(number) && !isFloat(number, String(number))) {
      const advice = "use a BigInt, or toPrecision() for an estimate";
      throw new RangeError(`${number} is past 2^53 and may have been rounded; ${advice}`);
    }
    return number;
  }

  function encode(root, finite) {
    return stringify(root, function (key, value) {
      const own = this[key]; // before any toJSON
      if (typeof own === "bigint") return rawJSON(`${own}`);
      if (typeof value === "number") {
        if (finite && !isFinite(value)) throw new RangeError(`JSON cannot hold ${value}`);
        return checked(value);
      }
      if (value instanceof Promise) throw new TypeError("a promise must be awaited first");
      if (value instanceof Error) return String(value);
      if (value instanceof Set) return [...value];
      return value instanceof Map ? Object.fromEntries(value) : value;
    });
  }

  JSON.parse = decode;
  Object.defineProperty(BigInt.prototype, "toJSON", {
    value() { return rawJSON(`${this}`); }, writable: true, configurable: true,
  });

  // Time and garbage. Neither may show a program anything that its replay would not.

  // intercept puts a proxy in place of a built-in class, and leaves no way to the original.
  function intercept(name, traps) {
    const original = globalThis[name];
    globalThis[name] = original.prototype.constructor = new Proxy(original, { __proto__: null, ...traps });
  }

  const now = () => Number(readClock());
  const dateText = Date.prototype.toString;
  Date.now = now;
  intercept("Date", {
    construct: (original, args, target) => construct(original, args.length > 0 ? args : [now()], target),
    apply: (original) => apply(dateText, new original(now()), []),
  });

  // A WeakRef keeps its target alive, and no finalizer is called. The language allows both.
  const keepAlive = WeakMap.prototype.set.bind(new WeakMap());
  intercept("WeakRef", {
    construct(original, args, target) {
      const ref = construct(original, args, target);
      keepAlive(ref, args[0]);
      return ref;
    },
  });
  intercept("FinalizationRegistry", {
    construct: (original, args, target) => construct(original, typeof args[0] === "function" ? [() => {}] : [], target),
  });

  // Output

  let printed = false;

  function show(value) {
    if (typeof value === "number") return String(checked(value));
    if (typeof value !== "object" || value instanceof Error) return String(value);
    return encode(value, false) ?? "undefined";
  }

  function text(...values) {
    let line = "";
    for (let i = 0; i < values.length; i++) line += (i ? " " : "") + show(values[i]);
    sendText(0, line);
    printed = true;
  }

  function image(url) {
    if (typeof url !== "string" || !match(/^data:image\/[^,]*;base64,/i, url)) {
      throw new TypeError("image() takes a data URL, as in data:image/png;base64,...");
    }
    sendImage(0, url);
    printed = true;
  }

  // Calls

  const waiting = { __proto__: null };
  let missing; // the last name that was looked up in tools, and is no tool

  const tools = {
    __proto__: new Proxy({}, {
      get(plain, name) {
        if (typeof name === "string" && !(name in plain) && name !== "then" && name !== "toJSON") missing = name;
        return plain[name];
      },
    }),
  };
  parse(toolList).forEach(({ name, alias }, index) => {
    const value = (args) => {
      const json = encode(args ?? {}, true) ?? "false";
      const { promise, resolve, reject } = deferred();
      waiting[sendCall(index, json)] = { resolve, reject };
      return promise;
    };
    if (alias !== name) Object.defineProperty(tools, alias, { value });
    Object.defineProperty(tools, name, { value, enumerable: true });
  });
  const deferred = Promise.withResolvers.bind(Promise);

  const console = { log: text, info: text, warn: text, error: text, debug: text };
  Object.assign(globalThis, { tools, text, image, console });

  let last;
  return {
    // follow's promise settles when the program's own code has ended.
    async follow(script, returns) {
      const value = await (await script).value;
      if (!returns) last = value;
      else if (value !== undefined) text(value);
    },

    settle(id, json) {
      const call = waiting[id];
      delete waiting[id];
      try {
        call?.resolve(decode(json));
      } catch (error) {
        call.reject(error);
      }
    },

    finish() {
      if (printed || last === undefined) return;
      try {
        text(last);
      } catch (error) { // the program did not ask for it, and has not failed
        text(`The last value cannot be shown: ${error}`);
      }
    },

    explain(thrown) {
      let message = thrown instanceof Error ? String(thrown) : `it threw ${encode(thrown, false) ?? String(thrown)}`;
      if (missing !== undefined && thrown instanceof TypeError) {
        message += ` (there is no tool ${stringify(missing.slice(0, 200))} that a program may call)`;
      }
      return { message, stack: String(thrown?.stack) };
    },
  };
}
