// Where the page is: `#agent=…&thread=…&card=…`. A reload, a link and the back button all go by it.

export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The current address with these changes. An undefined value drops its key. */
export function linkTo(changes) {
  const entries = Object.entries({ ...currentRoute(), ...changes }).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(entries)}`;
}

export const go = (changes) => location.assign(linkTo(changes));
