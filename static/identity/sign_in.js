// Passkeys, and copying recovery codes.

const byId = (id) => document.getElementById(id);

async function options(button) {
  if (!button.dataset.action) return JSON.parse(byId("passkey-options").textContent);
  const response = await fetch(button.dataset.action, { headers: { Accept: "application/json" } });
  return response.json();
}

function ask({ creation_options: creation, request_options: request }) {
  if (request) return navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(request.publicKey) });
  // Kept on the device with the person's name, so that it signs them in by itself.
  const authenticatorSelection = { residentKey: "required", requireResidentKey: true, userVerification: "required" };
  const publicKey = PublicKeyCredential.parseCreationOptionsFromJSON({ ...creation.publicKey, authenticatorSelection });
  return navigator.credentials.create({ publicKey });
}

async function usePasskey(button) {
  const { form } = button;
  const problem = byId("passkey-problem");
  problem.hidden = true;
  try {
    const credential = await ask(await options(button));
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "credential", value: JSON.stringify(credential) }));
    for (const other of form.querySelectorAll('[name="code"], [name="password"]')) other.disabled = true;
    if (button.dataset.action) form.action = button.dataset.action;
    form.submit();
  } catch (error) {
    const unsupported = error.name === "SecurityError" || !window.PublicKeyCredential?.parseRequestOptionsFromJSON;
    problem.textContent = problem.dataset[unsupported ? "unsupported" : error.name === "InvalidStateError" ? "known" : "failed"];
    problem.hidden = false;
  }
}

const passkey = byId("passkey");
passkey?.addEventListener("click", () => usePasskey(passkey));
// Enter in the field for a new passkey's name.
passkey?.form.elements.passwordless?.form.addEventListener("submit", (event) => {
  event.preventDefault();
  usePasskey(passkey);
});

const copy = byId("copy-codes");
if (copy && navigator.clipboard) {
  copy.hidden = false;
  copy.addEventListener("click", async () => {
    await navigator.clipboard.writeText(byId("codes").textContent);
    copy.textContent = copy.dataset.done;
  });
}
