// Asking the server. A failure is an Error with Charter's `hint` and `code`.

const token = new URLSearchParams(location.search).get("token");

export function get(name, params = {}) {
  return call(`${name}?${new URLSearchParams(params)}`);
}

export function post(name, body) {
  return call(name, { method: "POST", body: JSON.stringify(body) });
}

export function blobUrl(name) {
  return `/api/blobs/${name}?${new URLSearchParams({ token })}`;
}

async function call(path, options) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw failure({ code: "offline", message: "The board has stopped.", hint: "Start `charter board` again." });
  });
  if (response.ok) return response.json();
  if (response.headers.get("Content-Type") === "application/json") throw failure((await response.json()).error);
  if (response.status === 401)
    throw failure({ code: "offline", message: "This link has expired.", hint: await response.text() });
  throw failure({ code: "internal", message: "Charter hit a fault.", hint: "The board's terminal shows where." });
}

function failure({ message, hint, code }) {
  return Object.assign(new Error(message), { hint, code });
}
