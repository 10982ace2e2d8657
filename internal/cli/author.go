package cli

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"os/user"
	"strings"

	"fleet/internal/record"
)

// author says who is running fleet, from which commit, and in which CI run.
func author(ctx context.Context, dir string) record.Audit {
	audit := record.Audit{
		By:     firstSet("FLEET_ACTOR", "GITHUB_ACTOR", "GITLAB_USER_LOGIN"),
		Commit: cmp.Or(os.Getenv("FLEET_COMMIT"), checkedOut(ctx, dir), firstSet("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT")),
		RunURL: firstSet("FLEET_RUN_URL", "CI_JOB_URL", "BUILD_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL"),
	}
	if run := os.Getenv("GITHUB_RUN_ID"); run != "" && audit.RunURL == "" {
		audit.RunURL = os.Getenv("GITHUB_SERVER_URL") + "/" + os.Getenv("GITHUB_REPOSITORY") + "/actions/runs/" + run
	}
	if audit.By == "" {
		host, _ := os.Hostname()
		audit.By = host
		if account, err := user.Current(); err == nil {
			audit.By = account.Username + "@" + host
		}
	}
	return audit
}

func firstSet(variables ...string) string {
	for _, name := range variables {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

// checkedOut is the commit that the fleet file is in, with "-dirty" if tracked files differ from it.
func checkedOut(ctx context.Context, dir string) string {
	git := exec.CommandContext(ctx, "git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
	git.Dir = dir
	commit, _ := git.Output() // outside a repository there is none
	return strings.TrimSpace(string(commit))
}
