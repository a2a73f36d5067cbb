import { type Subagent, useActivity } from "./activity";
import { Card } from "./Card";

/** One sub-agent by itself, under the path that leads to it. */
export function DrillIn({ subagent }: { subagent: Subagent }) {
  const { subagents, open } = useActivity();
  const ancestors: Subagent[] = [];
  for (let id = subagent.parentId; id; id = subagents[id].parentId) ancestors.unshift(subagents[id]);

  return (
    <div className="drill-in">
      <nav aria-label="Breadcrumb">
        <button onClick={() => open()}>Chat</button>
        {ancestors.map(({ id, title }) => (
          <button key={id} onClick={() => open(id)}>
            {title}
          </button>
        ))}
        <strong aria-current="page">{subagent.title}</strong>
      </nav>
      <Card subagent={subagent} />
    </div>
  );
}
