// The peer for the webhook benchmark: Probot with an empty handler. It prints its address.
import { createServer } from "node:http";
import { Probot, createNodeMiddleware } from "probot";

const probot = new Probot({
  appId: 1,
  privateKey: process.env.PRIVATE_KEY,
  secret: process.env.WEBHOOK_SECRET,
  logLevel: "error",
});
const middleware = await createNodeMiddleware((app) => app.on("check_run", async () => {}), {
  probot,
  webhooksPath: "/webhook",
});
const server = createServer(middleware).listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${server.address().port}`));
