const domNode = document.getElementById("reference");
// "Try it out" calls the server by the name that this page came from, the only one that the content policy allows.
const servers = [{ url: new URL("../..", location.href).href.replace(/\/$/, "") }];
fetch(domNode.dataset.url)
  .then((response) => response.json())
  .then((spec) => SwaggerUIBundle({ domNode, spec: { ...spec, servers }, deepLinking: true, validatorUrl: null }));
