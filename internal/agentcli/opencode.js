import { appendFileSync, existsSync, readFileSync, rmSync } from "node:fs"

const events = process.env.HOME + "/drover-events.jsonl"
const kickoff = process.env.HOME + "/drover-kickoff.json"

// Drover sends a resumed session its kickoff, and appends the events that
// Drover reads to a file.
export const Drover = async ({ client }) => {
  if (existsSync(kickoff)) {
    const { id, text } = JSON.parse(readFileSync(kickoff, "utf8"))
    rmSync(kickoff)
    // Not awaited: the server answers only once its plugins have loaded.
    client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text }] } })
  }
  return {
    event: async ({ event: { type, properties } }) => {
      if (/^(session\.(created|status|error)|message\.updated)$/.test(type)) {
        appendFileSync(events, JSON.stringify({ type, ...properties }) + "\n")
      }
    },
  }
}
