// Drives a server with the official TypeScript SDK and prints what came back, as JSON.
// Usage: node client.js http URL TOKEN | node client.js stdio COMMAND ARGUMENT...

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [kind, target, ...rest] = process.argv.slice(2);
const transport =
  kind === "http"
    ? new StreamableHTTPClientTransport(new URL(target), {
        requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } },
      })
    : new StdioClientTransport({ command: target, args: rest, env: process.env });

const client = new Client({ name: "ebbtide-test", version: "1.0.0" }, { capabilities: { roots: {} } });
client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///srv/pottery" }] }));
const faults = [];
client.onerror = (error) => faults.push(String(error));
await client.connect(transport);

const call = (name, args) => client.callTool({ name, arguments: args });
const { tools } = await client.listTools();
const saved = await Promise.all(
  Array.from({ length: 30 }, (_, n) => call("memory_store", { content: `Crate ${n} is on shelf ${n * 7}` })),
);
await call("memory_store", { content: "The kiln fires on Mondays", tags: "dock, night shift" });
const recalled = await call("memory_recall", { query: "kiln", limit: 1 });
const refused = await call("memory_touch", { id: "nothing" });
const stats = await client.readResource({ uri: "memory://stats" });

console.log(
  JSON.stringify({
    tools: tools.map((tool) => tool.name),
    ids: saved.map((reply) => reply.structuredContent.id),
    recalled: recalled.structuredContent.memories,
    refused,
    stats: JSON.parse(stats.contents[0].text),
    faults,
  }),
);
await client.close();
