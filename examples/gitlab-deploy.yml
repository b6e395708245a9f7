# For .gitlab-ci.yml. Set the variables INBOX_URL, INBOX_KEY (masked), and INBOX_REPOSITORY: this repository's git URL.
deploy:
  image: python:3.12
  timeout: 6h
  before_script:
    - pip install "git+$INBOX_REPOSITORY#subdirectory=client"
  script:
    - ./make-plan > plan.txt
    - >-
      openwop-gate ask --title "Deploy $CI_COMMIT_SHORT_SHA to production" --description "$CI_PIPELINE_URL"
      --group on-call --approvals 2 --requested-by "gitlab:$GITLAB_USER_LOGIN" --decide-within 5h
      --file plan.txt -- ./deploy plan.txt
