// Unpacks the parts of the file that html_file.cc packed.

/** @param {string} name */
export async function partBytes(name) {
  const text = atob(document.getElementById(`part-${name}`)?.textContent ?? "");
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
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

/**
 * @param {string} name
 * @returns {Promise<unknown>} One of the types of data.d.ts.
 */
export async function partData(name) {
  /** @type {unknown} */
  const data = JSON.parse(new TextDecoder().decode(await partBytes(name)));
  return data;
}
