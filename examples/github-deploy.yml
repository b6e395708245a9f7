# For .github/workflows/. In a repository of your own, name this one and a commit in `uses`:
#   uses: OWNER/openwop-inbox/client/action@COMMIT
name: Deploy
on:
  push:
    branches: [main]
jobs:
  deploy:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: ./make-plan > plan.txt
      - uses: ./client/action
        id: approval
        with:
          url: ${{ vars.INBOX_URL }}
          key: ${{ secrets.INBOX_KEY }}
          title: Deploy ${{ github.sha }} to production
          groups: on-call
          approvals: 2
          files: plan.txt
      - run: ./deploy plan.txt
        env:
          APPROVAL: ${{ steps.approval.outputs.url }}
