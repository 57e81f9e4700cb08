//go:build unix

package offline_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// measure runs the command itself, and reports its processor time and its peak memory. Its output must have says.
func measure(b *testing.B, directory, says string, args ...string) {
	var (
		cpu  time.Duration
		peak int64
	)
	for b.Loop() {
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = directory, environment
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), says) {
			b.Fatalf("want %q, got %.2000s", says, out)
		}
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		peak = max(peak, int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
	}
	if runtime.GOOS != "darwin" { // The others count kilobytes.
		peak <<= 10
	}
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(peak>>20), "peak-MB")
}

// BenchmarkDiffOneTarget adds resources that all name one target, so that they wait for one lock.
func BenchmarkDiffOneTarget(b *testing.B) {
	policies := strings.Fields("ReadOnlyAccess SecurityAudit AWSSupportAccess AmazonS3FullAccess AmazonSQSFullAccess")
	for _, kind := range []string{"PermissionSet", "Role"} {
		for _, count := range []int{50, 500} {
			b.Run(fmt.Sprintf("%s/%d", kind, count), func(b *testing.B) {
				directory, template := b.TempDir(), resources
				for i := range count {
					template += strings.ReplaceAll(ours(fmt.Sprint("A", i), "RoleName: one, PolicyArn: "+policies[i%len(policies)]), "Role", kind)
				}
				write(b, filepath.Join(directory, "old"), []byte(empty))
				write(b, filepath.Join(directory, "new"), []byte(template))
				measure(b, directory, "on 1 target (simulated)", "diff", "old", "new")
			})
		}
	}
}

// BenchmarkDiffAssignments changes one of 2,400 native assignments, of 35 sets in 120 accounts, in 38 nested templates.
func BenchmarkDiffAssignments(b *testing.B) {
	directory := b.TempDir()
	for version, folder := range []string{"old", "new"} {
		root, parts := resources, make([]string, 38)
		for i := range 2400 {
			group := i / 120
			if i == 0 {
				group += 100 * version
			}
			parts[i/64] += resource(fmt.Sprint("A", i), "SSO::Assignment", fmt.Sprintf("InstanceArn: 'arn:aws:sso:::instance/ssoins-1111222233334444', "+
				"PermissionSetArn: 'arn:aws:sso:::permissionSet/ssoins-1111222233334444/ps-%016d', TargetType: AWS_ACCOUNT, TargetId: '1%011d', "+
				"PrincipalType: GROUP, PrincipalId: %08d-1111-4111-8111-111111111111", i/69, i%120, group))
		}
		for i, part := range parts {
			root += nested(fmt.Sprint("Part", i), fmt.Sprint("TemplateURL: part", i))
			write(b, filepath.Join(directory, folder, fmt.Sprint("part", i)), []byte(resources+part))
		}
		write(b, filepath.Join(directory, folder, "root"), []byte(root))
	}
	measure(b, directory, "on 1 target (simulated)", "diff", "old/root", "new/root")
}

// BenchmarkDiffSmallMaps reads the files that take the most memory for their size: one that is refused, and the largest that is not.
func BenchmarkDiffSmallMaps(b *testing.B) {
	for count, says := range map[int]string{600_000: "keys and items", 166_000: "No change"} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			directory := b.TempDir()
			write(b, filepath.Join(directory, "t"), []byte("Resources: {}\nMetadata: ["+strings.Repeat("{a: b}, ", count)+"]"))
			measure(b, directory, says, "diff", "t", "t")
		})
	}
}

// writeApplication writes a cloud assembly whose stacks each have five roles, with two attachment resources apiece.
// In each stack, as many of the ten as changed have other policies.
func writeApplication(b *testing.B, folder string, stacks, changed int) {
	var artifacts []string
	for i := range stacks {
		template, name := resources, fmt.Sprint("Stack", i)
		for j := range 5 {
			template += fmt.Sprintf("  Role%d: {Type: AWS::IAM::Role}\n  Function%[1]d: {Type: AWS::Lambda::Function, Properties: {Role: !GetAtt Role%[1]d.Arn}}\n", j)
			for k, service := range []string{"SQS", "SNS"} {
				access := "ReadOnly"
				if 2*j+k < changed {
					access = "Full"
				}
				template += ours(fmt.Sprint(service, j), fmt.Sprintf("RoleName: !Ref Role%d, PolicyArn: 'arn:aws:iam::aws:policy/Amazon%s%sAccess'", j, service, access))
			}
		}
		write(b, filepath.Join(folder, name+".json"), []byte(template))
		artifacts = append(artifacts, artifact(name, anywhere))
	}
	_, text, _ := strings.Cut(manifest(folder, artifacts...), "\n")
	write(b, filepath.Join(folder, "manifest.json"), []byte(text))
}

// BenchmarkDiffApplication compares an application with ten attachments to a stack.
func BenchmarkDiffApplication(b *testing.B) {
	for _, c := range []struct {
		name             string
		isNew            bool
		changed, targets int // in each stack
	}{{"a tenth change", false, 1, 1}, {"all are new", true, 0, 10}, {"all change", false, 10, 5}} {
		for _, stacks := range []int{20, 200} {
			b.Run(fmt.Sprintf("%s/%d stacks", c.name, stacks), func(b *testing.B) {
				directory, old := b.TempDir(), "old"
				if c.isNew {
					old = os.DevNull
				}
				writeApplication(b, filepath.Join(directory, "old"), stacks, 0)
				writeApplication(b, filepath.Join(directory, "new"), stacks, c.changed)
				measure(b, directory, fmt.Sprintf("on %d targets (simulated).\n", stacks*c.targets), "diff", old, "new")
			})
		}
	}
}
