package scenarios

import (
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/policylatch/policylatch/internal/cli"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

const moved = awsPolicy + "AmazonSQSReadOnlyAccess"

var worker = target{awssim.Role, "worker"}

// migrationSteps are the templates under one heading of the manual.
func (s *story) migrationSteps(heading string, want int) (steps []yaml) {
	s.t.Helper()
	for _, block := range migrationBlocks(s.t, heading, "yaml", want) {
		steps = append(steps, yaml(block))
	}
	return steps
}

func migrationBlocks(t *testing.T, heading, language string, want int) (blocks []string) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/migrating.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) != want {
		t.Fatalf("%q has %d blocks of %s, want %d", heading, len(blocks), language, want)
	}
	return blocks
}

// losesAccess reports whether the role is ever left with neither the policy nor its copy, by anybody, while do runs.
func (s *story) losesAccess(do func()) bool {
	var lost atomic.Bool
	s.Cloud.Observe(func(awssim.Change) {
		if len(s.attached(worker)) == 0 {
			lost.Store(true)
		}
	})
	do()
	return lost.Load()
}

// migrate deploys the steps, each of which first rolls back once.
func (s *story) migrate(steps []yaml) {
	s.t.Helper()
	for i, step := range steps {
		if s.losesAccess(func() { s.deployAndRollBack("app", step); s.deploy("app", step) }) {
			s.t.Errorf("the role lost its access in step %d", i+1)
		}
	}
	s.has(worker, moved)
}

func TestMigratingFromManagedPolicyArns(t *testing.T) {
	tell(t, func(s *story) {
		steps := s.migrationSteps("From ManagedPolicyArns", 4)
		s.deploy("app", steps[0])
		s.migrate(steps[1:])
		s.changesAre([]string{removed(moved)}, func() { s.destroy("app") })
	}, eitherStale)
}

func TestMigratingFromManagedPolicyArnsNeedsEachStep(t *testing.T) {
	for name, next := range map[string]int{"without the copy": 3, "the copy and the removal together": 2} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				steps := s.migrationSteps("From ManagedPolicyArns", 4)
				s.deploy("app", steps[0])
				if !s.losesAccess(func() { s.deploy("app", steps[next]) }) {
					s.t.Error("the short cut kept the role's access, so the manual has a step too many")
				}
			})
		})
	}
}

func TestMigratingFromTerraformOrPulumi(t *testing.T) {
	tell(t, func(s *story) {
		steps := s.migrationSteps("From Terraform or Pulumi", 1)
		s.attachByHand(s.create(worker.kind, worker.name), moved)
		s.deploy("app", resources{})
		s.changesNothing(func() { s.migrate(steps) })
		s.changesAre([]string{removed(moved)}, func() { s.destroy("app") })
	}, eitherStale)
}

func TestMigratingAwayFromPolicylatch(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", s.migrationSteps("From ManagedPolicyArns", 4)[3])
		steps := s.migrationSteps("Away from policylatch", 2)
		if s.losesAccess(func() { s.deploy("app", steps[0]); s.deploy("app", steps[1]) }) {
			s.t.Error("the role lost its access")
		}
		s.has(worker, moved)
		s.changesNothing(func() { s.destroy("app") })
		s.isGone(worker)
	}, eitherStale)
}

func TestMigratingAwayNeedsTheTriggerIfItsFirstStepRollsBack(t *testing.T) {
	tell(t, func(s *story) {
		ours := s.migrationSteps("From ManagedPolicyArns", 4)[3]
		s.deploy("app", ours)
		s.deployAndRollBack("app", s.migrationSteps("Away from policylatch", 2)[0])
		s.has(worker)
		s.deploy("app", ours+"      Trigger: again\n")
		s.has(worker, moved)
	})
}

// This one runs in real time, since the command reaches the simulator over loopback.
func TestMigratingAwayEndsWithTheManualsCommand(t *testing.T) {
	w := world.New(world.Options{
		Cloud:  awssim.Options{Behaviour: awssim.Behaviour{URLStyle: awssim.Unsigned}},
		Stacks: stacksim.Config{Hurry: true},
	})
	defer w.Close()
	server := httptest.NewServer(w.Cloud)
	defer server.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION": w.Cloud.Region,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "POLICYLATCH_TABLE": "",
	} {
		t.Setenv(name, value)
	}
	const heading = "Away from policylatch"
	steps := migrationBlocks(t, heading, "yaml", 2)
	ours := regexp.MustCompile(`.*(ManagedPolicyArns|DeletionPolicy):.*\n`).ReplaceAllString(steps[0], "")
	for _, template := range append([]string{ours}, steps...) {
		if result, err := w.Deploy("app", template, nil, stacksim.Options{}); err != nil || !result.OK() {
			t.Fatalf("%v\n%s", err, result)
		}
	}
	exits := func(want int, args ...string) {
		t.Helper()
		var output strings.Builder
		if got := cli.Run(args, strings.NewReader(""), &output, &output); got != want {
			t.Fatalf("%v exits with %d, want %d:\n%s", args, got, want, output.String())
		}
	}
	exits(2, "drift")
	exits(0, append(strings.Fields(migrationBlocks(t, heading, "sh", 1)[0])[1:], "--yes")...)
	exits(0, "drift")
	if got := w.Cloud.IAM.Attached(worker.kind, worker.name); !slices.Equal(got, []string{moved}) {
		t.Errorf("the role has %v", got)
	}
}
