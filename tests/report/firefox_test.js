// Every page opens in Firefox, and a finding leads to its place. Playwright cannot drive Debian's
// Firefox, so a page on the test's own server uses the report in a frame, and posts what it saw.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { folder, writeReport } from "./sandbox.js";

/** Runs in Firefox. */
async function useReports() {
  const frame = Object.assign(document.createElement("iframe"), { width: 1280, height: 800 });
  document.body.append(frame);
  /** @type {Record<string, string>} */
  const seen = { errors: "" };
  const one = (/** @type {string} */ selector) => frame.contentDocument?.querySelector(selector);
  const until = async (/** @type {string} */ selector) => {
    for (let turns = 0; !one(selector); turns++) {
      if (turns > 1500)
        throw new Error(`there is no ${selector}: ${one("body")?.textContent.slice(-300) ?? ""}`);
      await new Promise((done) => setTimeout(done, 20));
    }
    return /** @type {HTMLElement} */ (one(selector));
  };
  const look = async (/** @type {string} */ name, /** @type {string} */ selector) => {
    seen[name] = (await until(`main[aria-busy=false] ${selector}`)).innerText;
  };
  const load = async (/** @type {() => void} */ start) => {
    const loaded = new Promise((done) => frame.addEventListener("load", done, { once: true }));
    start();
    await loaded;
    frame.contentWindow?.addEventListener("error", ({ message }) => (seen.errors = message));
  };
  const follow = async (/** @type {string} */ selector) => (await until(selector)).click();
  try {
    await load(() => (frame.src = "/job"));
    await look("summary", ".tiles");
    await follow(".finding a.moment");
    await look("timeline", ".inspector");
    const canvas = /** @type {HTMLCanvasElement} */ (one("canvas.events"));
    const pixels =
      canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    seen.colours = String(new Set(pixels).size);
    await load(() => frame.contentWindow?.location.reload());
    await look("reloaded", ".inspector");
    await follow(".finding-note a.place");
    await look("code", ".listing [aria-current] .place");
    await follow(".bar a[href^='#ranks']");
    await look("ranks", ".rank-map");
    await follow(".bar a[href^='#session']");
    await look("session", ".record");
    await load(() => (frame.src = "/kernel#kernel?id=0&view=source"));
    await look("source", ".listing [aria-current]");
  } catch (problem) {
    seen.errors = String(problem);
  }
  await fetch("/seen", { method: "POST", body: JSON.stringify(seen) });
}

/** @param {number} port All that the browser's own services ask for goes there too, and gets nothing. */
function writeProfile(port) {
  const profile = join(folder, "firefox");
  const preferences = {
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.http_port": port,
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.ssl_port": port,
    "network.proxy.allow_bypass": false,
    "network.proxy.failover_direct": false,
    "network.dns.disabled": true,
    "network.captive-portal-service.enabled": false,
    "network.connectivity-service.enabled": false,
    "datareporting.policy.dataSubmissionEnabled": false,
    "browser.aboutwelcome.enabled": false,
    "browser.startup.homepage_override.mstone": "ignore",
    "dom.ipc.processPrelaunch.enabled": false,
  };
  mkdirSync(profile);
  const lines = Object.entries(preferences).map(
    ([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`,
  );
  writeFileSync(join(profile, "user.js"), lines.join(""));
  return profile;
}

test("the report works in Firefox", { timeout: 240_000 }, async () => {
  /** @type {Record<string, string | Buffer>} */
  const pages = {
    "/": `<!doctype html><body><script>(${String(useReports)})()</script>`,
    "/job": readFileSync(writeReport("ranks/sleep/rank?.klt")),
    "/kernel": readFileSync(writeReport("matmul_full.klt")),
  };
  const server = createServer((request, response) => {
    const page = pages[request.url ?? ""];
    if (request.url === "/seen") void text(request).then((body) => server.emit("seen", body));
    else response.writeHead(page ? 200 : 404, { "content-type": "text/html" }).end(page);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const options = [
    "--headless",
    "--no-remote",
    "--profile",
    writeProfile(port),
    `http://127.0.0.1:${port}/`,
  ];
  const firefox = spawn(process.env.KERNELIGHT_FIREFOX ?? "firefox-esr", options, {
    env: { ...process.env, HOME: folder },
    stdio: "ignore",
  });
  const ended = once(firefox, "exit");
  process.on("exit", () => firefox.kill());
  const [body] = await Promise.race([
    /** @type {Promise<unknown[]>} */ (once(server, "seen")),
    ended.then(() => assert.fail("Firefox ended")),
  ]);
  firefox.kill();
  await ended;
  server.closeAllConnections();

  /** @type {unknown} */
  const parsed = JSON.parse(String(body));
  const seen = /** @type {Record<string, string>} */ (parsed);
  assert.equal(seen.errors, "");
  assert.match(seen.summary ?? "", /A step\s+[\d.]+ ms/);
  assert.match(seen.timeline ?? "", /^Finding 1: /);
  assert.ok(Number(seen.colours) > 20, "the timeline is drawn");
  assert.equal(seen.reloaded, seen.timeline);
  assert.match(seen.timeline ?? "", new RegExp(`\\.py:${seen.code ?? ""}\\b`));
  assert.match(seen.ranks ?? "", /rank 0.*rank 1/s);
  assert.match(seen.session ?? "", /Command/);
  assert.match(seen.source ?? "", /\+= a\[/);
});
