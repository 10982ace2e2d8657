# Copy to .gitlab-ci.yml, and add a schedule under Build > Pipeline schedules.
#
# Protected CI/CD variables: KUBECONFIG (of the type File), PULUMI_CONFIG_PASSPHRASE,
# AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"

default:
  image:
    name: registry.example.com/fleet:latest # built from fleet's Dockerfile
    entrypoint: [""]

variables:
  FLEET_STATE_BACKEND: s3://example-fleet-state?region=eu-west-1

stages: [reconcile, report]

reconcile:
  stage: reconcile
  parallel: 4
  script:
    - fleet reconcile --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --report "shard-$CI_NODE_INDEX.json"
  artifacts:
    when: always
    paths: [shard-*.json]

report:
  stage: report
  when: always
  script:
    - fleet report shard-*.json --report fleet.xml --report fleet.html
  artifacts:
    when: always
    paths: [fleet.html]
    reports:
      junit: fleet.xml
