import { useAgent } from "@copilotkit/react-core/v2";
import { useActivity } from "./activity";

type Metric = { kind: "metric"; value: number; unit?: string };
type Chart = { kind: "bar" | "line"; labels: string[]; values: number[]; unit?: string };
type Table = { kind: "table"; columns: string[]; rows: (string | number)[][] };
type Widget = { id: string; title: string } & (Metric | Chart | Table);

const format = (value: number, unit = "") => unit + value.toLocaleString("en");

/** The widgets that the agents' tools have put in shared state. */
export function Canvas() {
  const { agent } = useAgent();
  const widgets: Widget[] = agent.state.kaboo_workspace?.widgets ?? [];
  const working = Object.values(useActivity().subagents).filter(({ status }) => status === "working");

  return (
    <section className="canvas" aria-label="Canvas">
      <p className="muted" role="status">
        {working.length > 0 && `Working: ${working.map(({ title }) => title).join(", ")}`}
        {working.length + widgets.length === 0 && "The team's dashboard will appear here."}
      </p>
      {widgets.map((widget) => (
        <figure key={widget.id} className={widget.kind} aria-label={widget.title}>
          <figcaption>{widget.title}</figcaption>
          {widget.kind === "metric" && <strong>{format(widget.value, widget.unit)}</strong>}
          {widget.kind === "table" && <Rows {...widget} />}
          {(widget.kind === "bar" || widget.kind === "line") && <Bars {...widget} />}
        </figure>
      ))}
    </section>
  );
}

function Bars({ labels, values, unit }: Chart) {
  return labels.map((label, at) => (
    <label key={at}>
      {label}
      <meter value={values[at]} max={Math.max(...values)} />
      <span>{format(values[at], unit)}</span>
    </label>
  ));
}

function Rows({ columns, rows }: Table) {
  return (
    <table>
      <thead>
        <tr>
          {columns.map((column, at) => (
            <th key={at}>{column}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, at) => (
          <tr key={at}>
            {row.map((cell, at) => (
              <td key={at}>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
