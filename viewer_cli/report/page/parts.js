// Unpacks the parts of the file that html_file.cc packed.

/** @param {string} base64 */
function bytesOf(base64) {
  // Much faster, but only in browsers from 2025 on.
  const native = /** @type {{fromBase64?: (text: string) => Uint8Array<ArrayBuffer>}} */ (
    Uint8Array
  );
  if (native.fromBase64) return native.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} name */
export async function partBytes(name) {
  const packed = bytesOf(document.getElementById(`part-${name}`)?.textContent ?? "");
  /** @type {ReadableStream<BufferSource>} */
  const source = new ReadableStream({
    start(controller) {
      controller.enqueue(packed);
      controller.close();
    },
  });
  const unpacked = new Response(source.pipeThrough(new DecompressionStream("deflate")));
  return new Uint8Array(await unpacked.arrayBuffer());
}

/** @type {Map<string, Promise<unknown>>} */
const parsed = new Map();

/**
 * @param {string} name
 * @returns {Promise<unknown>} One of the types of data.d.ts.
 */
export function partData(name) {
  const data =
    parsed.get(name) ??
    partBytes(name).then(
      (bytes) => /** @type {unknown} */ (JSON.parse(new TextDecoder().decode(bytes))),
    );
  parsed.set(name, data);
  return data;
}
