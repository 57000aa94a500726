// Appends the events that Drover reads to a file, leaving out the conversation.
import { appendFileSync } from "node:fs"

export const Drover = async () => ({
  event: async ({ event: { type, properties } }) => {
    if (type.startsWith("session.") && type !== "session.diff" || type === "message.updated") {
      appendFileSync(process.env.HOME + "/drover-events.jsonl", JSON.stringify({ type, ...properties }) + "\n")
    }
  },
})
