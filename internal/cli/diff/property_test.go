package diff

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/policylatch/policylatch/internal/cli/command"
)

var edits = flag.Int("edits", 60, "how many random edits the property test makes")

type object = map[string]any

// genome makes a template and its nested stack from a seed. Each choice has a name,
// so an edit changes one and leaves the rest as they were.
type genome struct {
	seed   uint64
	edited string
	asked  []string
}

func (g *genome) pick(name string, n int) int {
	g.asked = append(g.asked, name)
	hash := fnv.New64()
	hash.Write([]byte(name))
	random := rand.New(rand.NewPCG(g.seed, hash.Sum64()))
	choice := random.IntN(n)
	if name == g.edited {
		choice = (choice + 1 + random.IntN(n-1)) % n
	}
	return choice
}

func oneOf[T any](g *genome, name string, choices ...T) T { return choices[g.pick(name, len(choices))] }

const awsPolicy = "arn:aws:iam::aws:policy/"

// Each kind of value has a parameter and a column of each mapping.
var pools = map[string][]any{
	"Policy":  {awsPolicy + "AdministratorAccess", awsPolicy + "ReadOnlyAccess", awsPolicy + "SecurityAudit"},
	"Action":  {"s3:GetObject", "iam:*", "sqs:SendMessage"},
	"Account": {"111111111111", "999999999999"},
}

var (
	stages  = []any{"dev", "test", "prod"}
	regions = []any{"us-east-1", "eu-west-1", "ap-south-1"}
)

func ref(name string) object { return object{"Ref": name} }

func (g *genome) value(name, kind string, depth int) any {
	switch g.pick("value "+name, 6-min(depth, 1)) {
	case 0:
		return ref(kind)
	case 1:
		return object{"Fn::FindInMap": []any{"ByStage", ref("Stage"), kind}}
	case 2:
		return object{"Fn::FindInMap": []any{"ByRegion", ref("AWS::Region"), kind}}
	case 5:
		return object{"Fn::If": []any{g.conditionName(name), g.value(name+" then", kind, depth+1), g.value(name+" else", kind, depth+1)}}
	}
	return oneOf(g, "value "+name+" literal", pools[kind]...)
}

func (g *genome) conditionName(name string) string {
	return oneOf(g, "condition of "+name, "A", "B", "C")
}

func (g *genome) maybe(name string, value any) any {
	if g.pick("condition on "+name, 2) == 0 {
		return value
	}
	return object{"Fn::If": []any{g.conditionName("having " + name), value, ref("AWS::NoValue")}}
}

func (g *genome) condition(name string, depth int) any {
	equals := func(operand any, values ...any) any {
		return object{"Fn::Equals": []any{operand, oneOf(g, "condition "+name+" literal", values...)}}
	}
	switch g.pick("condition "+name, 7-3*min(depth, 1)) {
	case 0:
		return equals(ref("Stage"), stages...)
	case 1:
		return equals(ref("AWS::Region"), regions...)
	case 2:
		return equals(ref("Account"), pools["Account"]...)
	case 3:
		return equals(object{"Fn::FindInMap": []any{"ByStage", ref("Stage"), "Action"}}, pools["Action"]...)
	case 4:
		return object{"Fn::Not": []any{g.condition(name+" not", depth+1)}}
	}
	return object{oneOf(g, "condition "+name+" operator", "Fn::And", "Fn::Or"): []any{g.condition(name+" left", depth+1), g.condition(name+" right", depth+1)}}
}

func (g *genome) template(file string) object {
	parameters := object{"Stage": object{"Type": "String", "AllowedValues": stages, "Default": oneOf(g, "default Stage in "+file, stages...)}}
	mappings := object{"ByStage": object{}, "ByRegion": object{}}
	for _, kind := range slices.Sorted(maps.Keys(pools)) {
		parameters[kind] = object{"Type": "String", "Default": oneOf(g, "default "+kind+" in "+file, pools[kind]...)}
		for i, mapping := range []string{"ByStage", "ByRegion"} {
			for _, key := range [][]any{stages, regions}[i] {
				rows := mappings[mapping].(object)
				if rows[key.(string)] == nil {
					rows[key.(string)] = object{}
				}
				rows[key.(string)].(object)[kind] = oneOf(g, fmt.Sprint("mapping ", key, " ", kind, " in ", file), pools[kind]...)
			}
		}
	}
	statement := func(field string, value any) object {
		return object{"Statement": []any{object{"Effect": "Allow", field: value}}}
	}
	role := object{"Type": "AWS::IAM::Role", "Properties": object{
		"ManagedPolicyArns":        []any{g.maybe(file+" policy", g.value(file+" policy", "Policy", 0))},
		"AssumeRolePolicyDocument": statement("Principal", g.value(file+" trust", "Account", 0)),
		"Policies":                 []any{g.maybe(file+" inline", object{"PolicyDocument": statement("Action", g.value(file+" action", "Action", 0))})},
	}}
	resources := object{"Role": role}
	if file == "root" {
		resources["Claim"] = object{"Type": "Custom::RolePolicyAttachment", "Properties": object{
			"ServiceToken": "arn:aws:lambda:us-east-1:123456789012:function:policylatch", "RoleName": "worker", "PolicyArn": g.value("claim", "Policy", 0),
		}}
		passed := object{}
		for _, name := range []string{"Stage", "Policy", "Action", "Account"} {
			if way := g.pick("nested stack's "+name, 3); way == 0 {
				passed[name] = ref(name)
			} else if way == 1 && name != "Stage" {
				passed[name] = g.value("passed "+name, name, 0)
			}
		}
		resources["Child"] = object{"Type": "AWS::CloudFormation::Stack", "Properties": object{"TemplateURL": "child", "Parameters": passed}}
	}
	for _, id := range slices.Sorted(maps.Keys(resources)) {
		if g.pick("condition on "+id+" in "+file, 3) == 0 {
			resources[id].(object)["Condition"] = g.conditionName(id + " in " + file)
		}
	}
	conditions := object{"A": g.condition("A in "+file, 0), "B": g.condition("B in "+file, 0), "C": g.condition("C in "+file, 0)}
	return object{"Parameters": parameters, "Mappings": mappings, "Conditions": conditions, "Resources": resources}
}

// deploy is one template with its values. It shares no code with the product.
type deploy struct{ template, values object }

func (d deploy) holds(condition any) bool {
	return condition == nil || d.evaluate(d.template["Conditions"].(object)[condition.(string)]) == true
}

func (d deploy) evaluate(node any) any {
	switch n := node.(type) {
	case []any:
		var list []any
		for _, item := range n {
			if value := d.evaluate(item); value != nil {
				list = append(list, value)
			}
		}
		return list
	case object:
		fields := object{}
		for key, argument := range n {
			if key == "Fn::If" {
				choice := argument.([]any)
				return d.evaluate(choice[map[bool]int{true: 1, false: 2}[d.holds(choice[0])]])
			}
			fields[key] = d.evaluate(argument)
			switch list, _ := fields[key].([]any); key {
			case "Ref":
				if declared, ok := d.template["Parameters"].(object)[argument.(string)].(object); ok && d.values[argument.(string)] == nil {
					return declared["Default"]
				}
				return d.values[argument.(string)]
			case "Fn::FindInMap":
				return d.template["Mappings"].(object)[list[0].(string)].(object)[list[1].(string)].(object)[list[2].(string)]
			case "Fn::Equals":
				return list[0] == list[1]
			case "Fn::Not":
				return list[0] == false
			case "Fn::And":
				return list[0] == true && list[1] == true
			case "Fn::Or":
				return list[0] == true || list[1] == true
			}
		}
		return fields
	}
	return node
}

// grants lists what the deploy gives, each as a resource, a property and a value.
func (d deploy) grants(prefix string, child object) (grants [][3]string) {
	for id, r := range d.template["Resources"].(object) {
		if !d.holds(r.(object)["Condition"]) {
			continue
		}
		properties := d.evaluate(r.(object)["Properties"]).(object)
		if id == "Child" {
			values := properties["Parameters"].(object)
			values["AWS::Region"] = d.values["AWS::Region"]
			grants = append(grants, deploy{child, values}.grants("Child.", nil)...)
			continue
		}
		for name, value := range properties {
			if list, isList := value.([]any); !isList || len(list) > 0 {
				grants = append(grants, [3]string{prefix + id, name, fmt.Sprint(value)})
			}
		}
	}
	return grants
}

// everyCombination has each parameter not given, at each value that a template names, and at one that none does.
func everyCombination() []object {
	all := []object{{}}
	choices := map[string][]any{"Stage": append([]any{nil}, stages...), "AWS::Region": regions}
	for kind, pool := range pools {
		choices[kind] = append([]any{nil, "unnamed"}, pool...)
	}
	for name, values := range choices {
		var more []object
		for _, partial := range all {
			for _, value := range values {
				more = append(more, maps.Clone(partial))
				more[len(more)-1][name] = value
			}
		}
		all = more
	}
	return all
}

func writeVersion(t *testing.T, root, child object) string {
	folder := t.TempDir()
	for name, template := range map[string]object{"root": root, "child": child} {
		text, _ := json.MarshalIndent(template, "", " ")
		if err := os.WriteFile(filepath.Join(folder, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(folder, "root")
}

func runDiff(t testing.TB, args ...string) (exit command.Exit, output string) {
	var out strings.Builder
	cmd := Command()
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SilenceErrors = true
	if err := cmd.Execute(); err != nil && !errors.As(err, &exit) {
		t.Fatal(err)
	}
	return exit, out.String()
}

func TestNoEditOfAccessExitsZero(t *testing.T) {
	kinds, combinations := []string{"value", "mapping", "default", "condition", "nested"}, everyCombination()
	changed, harmless, noisy := map[string]int{}, 0, 0
	for seed := range uint64(*edits) {
		g, kind := &genome{seed: seed}, kinds[int(seed)%len(kinds)]
		oldRoot, oldChild := g.template("root"), g.template("child")
		choices := slices.DeleteFunc(g.asked, func(name string) bool { return !strings.HasPrefix(name, kind) })
		edit := &genome{seed: seed, edited: choices[rand.New(rand.NewPCG(seed, 0)).IntN(len(choices))]}
		newRoot, newChild := edit.template("root"), edit.template("child")

		differs, gained := false, map[string]bool{}
		for _, values := range combinations {
			before, after := deploy{oldRoot, values}.grants("", oldChild), deploy{newRoot, values}.grants("", newChild)
			differs = differs || len(before) != len(after)
			for _, grant := range after {
				if !slices.Contains(before, grant) {
					differs, gained[grant[2]] = true, true
				}
			}
		}

		exit, output := runDiff(t, writeVersion(t, oldRoot, oldChild), writeVersion(t, newRoot, newChild))
		if exit == command.Failed || differs && exit == 0 {
			t.Errorf("seed %d, %s: access differs: %v; exit %d:\n%s", seed, edit.edited, differs, exit, output)
		}
		// The worst grants must be named, or else the parameter through which they can come.
		for value := range gained {
			for worst, parameter := range map[string]string{"AdministratorAccess": "Policy", "iam:*": "Action", "999999999999": "Account"} {
				if strings.Contains(value, worst) && !strings.Contains(output, worst) &&
					!strings.Contains(output, "${"+parameter+"}") && !strings.Contains(output, "parameter "+parameter) {
					t.Errorf("seed %d, %s: %s is gained, and not named:\n%s", seed, edit.edited, worst, output)
				}
			}
		}
		if differs {
			changed[kind]++
		} else if harmless++; exit != 0 {
			noisy++
			t.Logf("seed %d, %s: access is the same, but:\n%s", seed, edit.edited, output)
		}
	}
	t.Logf("edits that changed access: %v; of %d that did not, %d did not exit 0", changed, harmless, noisy)
	if len(changed) < len(kinds) || harmless == 0 || noisy*10 > harmless {
		t.Error("some kind of edit never changed access, or over a tenth of the harmless ones did not exit 0")
	}
}
