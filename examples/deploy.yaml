# Two of the on-call group must agree within the hour. Only then is the deploy endpoint called.
# Put your own endpoint in `url`, and its token in the setting INBOX_SECRET_DEPLOY_TOKEN.
id: deploy
name: Production deploy
variables:
  - {name: release, type: object, required: true, description: The service and version to deploy.}
nodes:
  - id: gate
    name: On-call approval
    typeId: core.approvalGate
    config:
      title: Deploy to production
      approverGroupRefs: [group:on-call]
      requiredApprovals: 2
      actions: [accept, reject, ask]
      timeoutMs: 3600000
    inputs: {artifactData: variables.release}
  - id: deploy
    name: Start the deploy
    typeId: core.openwop.http.fetch
    config:
      url: https://deploy.example.com/releases
      method: POST
      headers: {Authorization: "Bearer {{secrets.DEPLOY_TOKEN}}"}
    inputs: {body: nodes.gate.artifactData}
