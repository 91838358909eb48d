/**
 * Compiles the verifier, and returns its JSON entry point. The page runs this function's text in a worker, so it must
 * use nothing else from this file.
 *
 * @param {string} base64 The WebAssembly module.
 * @returns {(request: string) => {isUsable: boolean, text: string}} `text` is the verdict, or why there is none.
 */
export function load(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  const module = new WebAssembly.Module(bytes);
  /** @typedef {{memory: WebAssembly.Memory, resize(length: number): number, verify(seconds: bigint): number}} Exports */
  /** @type {Exports | undefined} */
  let idle;
  return (request) => {
    const wasm = idle ?? /** @type {Exports} */ (/** @type {unknown} */ (new WebAssembly.Instance(module).exports));
    // An instance that traps, as when it runs out of memory, is never used again.
    idle = undefined;
    const buffer = (/** @type {number} */ length) => {
      // Resizing can replace the memory, so it comes first.
      const address = wasm.resize(length) >>> 0;
      return new Uint8Array(wasm.memory.buffer, address, length);
    };
    const input = new TextEncoder().encode(request);
    buffer(input.length).set(input);
    const length = wasm.verify(BigInt(Math.floor(Date.now() / 1000)));
    const text = new TextDecoder().decode(buffer(Math.abs(length)));
    // An instance's memory never shrinks, so one that a large ledger has grown is dropped.
    if (wasm.memory.buffer.byteLength < 64e6) idle = wasm;
    return { isUsable: length > 0, text };
  };
}
