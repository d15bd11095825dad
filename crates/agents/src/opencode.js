// Written by `backtrail init`, and removed by `backtrail uninstall`. It reports OpenCode's events to Backtrail.
import { spawn } from "node:child_process"

const COMMAND = "__COMMAND__"

/**
 * @typedef {{ sessionID: string }} InSession
 * @typedef {InSession & { tool: string, callID: string, args?: unknown }} Call
 * @typedef {Call & { type: string, text?: string, synthetic?: boolean, state?: { status: string, input: unknown } }} Part
 * @typedef {{ type: string, properties?: { sessionID?: string, part?: Part, info?: { id: string, parentID?: string } } }} Event
 */

/** @param {{ directory: string, client: { tui: { showToast: (toast: object) => Promise<unknown> } } }} host */
export const Backtrail = async ({ directory, client }) => {
  const parents = new Map()
  const contexts = new Map()
  const briefs = new Map()
  const known = new Set()
  /** @type {(session: string) => string} */
  const top = (session) => (parents.has(session) ? top(parents.get(session)) : session)

  // Resolves whatever happens: an error thrown here would block the agent's call.
  /** @type {(event: string, session: string, fields?: object) => Promise<void>} */
  const report = (event, session, fields = {}) =>
    new Promise((resolve, reject) => {
      const hook = spawn("/bin/sh", ["-c", COMMAND], { stdio: ["pipe", "pipe", "ignore"] })
      let output = ""
      setTimeout(resolve, 3000, "").unref()
      hook.stdout.on("data", (piece) => (output += piece))
      hook.on("error", reject).on("close", () => resolve(output))
      hook.stdin.on("error", () => {})
      const agent_id = parents.has(session) ? session : undefined
      hook.stdin.end(JSON.stringify({ hook_event_name: event, session_id: top(session), agent_id, cwd: directory, ...fields }))
    })
      .then((output) => {
        const { hookSpecificOutput, systemMessage } = JSON.parse(output || "{}")
        if (hookSpecificOutput) (event === "SessionStart" ? briefs : contexts).set(session, hookSpecificOutput.additionalContext)
        if (systemMessage) client.tui.showToast({ body: { message: systemMessage, variant: "warning" } }).catch(() => {})
      })
      .catch(() => {})

  /** @type {(call: Call, args: unknown) => object} */
  const call = ({ tool, callID }, args) => ({ tool_name: tool, tool_use_id: callID, tool_input: args })

  return {
    /** @type {(input: InSession, output: { message: { id: string }, parts: Part[] }) => Promise<void>} */
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const words = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text)
      contexts.delete(sessionID)
      if (!known.has(sessionID)) await report("SessionStart", sessionID, { source: "resume" })
      known.add(sessionID)
      await report("UserPromptSubmit", sessionID, { prompt: words.join("\n"), prompt_id: message.id })
    },
    /** @type {(input: Call, output: { args: unknown }) => Promise<void>} */
    "tool.execute.before": (input, { args }) => report("PreToolUse", input.sessionID, call(input, args)),
    /** @param {Call} input */
    "tool.execute.after": (input) => report("PostToolUse", input.sessionID, call(input, input.args)),
    /** @type {(input: InSession, output: { system: string[] }) => Promise<void>} */
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      system.push(...[briefs, contexts].flatMap((texts) => texts.get(sessionID) ?? []))
    },
    /** @param {InSession} input */
    "experimental.session.compacting": ({ sessionID }) => report("SessionStart", sessionID, { source: "compact" }),
    /** @param {{ event: Event }} input */
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties ?? {}
      if (type.startsWith("session.") && info?.parentID) parents.set(info.id, info.parentID)
      if (type === "session.idle" && sessionID) await report("Stop", sessionID)
      // A call that fails gets no "after" hook.
      if (part?.type === "tool" && part.state?.status === "error") {
        await report("PostToolBatch", part.sessionID, { tool_calls: [call(part, part.state.input)] })
      }
    },
  }
}
