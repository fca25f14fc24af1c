// Each request needs the reply before it. Both of Node's own clients are used, with no proxy settings.
import http from "node:http";
import https from "node:https";

const base = process.argv[2];
const viaFetch = async (path, options) => (await fetch(base + path, options)).json();
const viaModule = (path) =>
  new Promise((resolve, reject) => {
    const request = (base.startsWith("https") ? https : http).get(base + path, async (response) => {
      resolve(JSON.parse(Buffer.concat(await response.toArray())));
    });
    request.on("error", reject);
  });

async function step(send) {
  const started = performance.now();
  const reply = await send();
  console.error(`step ${performance.now() - started}`);
  console.log(JSON.stringify(reply));
  return reply.id;
}

const user = await step(() => viaFetch(`/users/me?timestamp=${Date.now()}`));
const order = await step(() => viaFetch("/orders", { method: "POST", body: JSON.stringify({ user }) }));
const item = await step(() => viaFetch(`/orders/${order}/items`, { method: "PUT", body: "count=2" }));
await step(() => viaModule(`/items/${item}?nonce=${Math.random()}`));
await step(() => viaFetch(`/orders/${order}`, { method: "DELETE" }));
