package application

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/native"
)

// findTemplate reads the template of a nested stack or a stack set, if it is a local file.
func (l *loader) findTemplate(r *cfntemplate.Resource) (template *cfntemplate.Template, whyNot string, err error) {
	folder, location := filepath.Dir(r.File), cmp.Or(r.Properties.Get("TemplateURL"), r.Properties.Get("Location"))
	path := cmp.Or(r.Node.Get("Metadata").Get("aws:asset:path").String(), l.assetIn(folder, location))
	if path == "" && !strings.Contains(location.String(), "://") {
		path = location.String()
	}
	if path == "" {
		return nil, "its template is not a local file", nil
	}
	if path = filepath.FromSlash(strings.ReplaceAll(path, `\`, "/")); !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	// A build may write the file later. A device or a pipe might never end.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, "there is no file " + path, nil
	}
	template, err = cfntemplate.LoadGenerated(path)
	return template, "", explain(path, err, "make it readable")
}

var assetHash = regexp.MustCompile(`[0-9a-f]{64}`)

// assetIn is the path of the CDK asset whose hash is in a template's URL, or "".
func (l *loader) assetIn(folder string, url *cfntemplate.Node) string {
	hash := assetHash.FindString(url.Source())
	if hash == "" {
		return ""
	}
	if l.assets[folder] == nil {
		l.assets[folder] = map[string]string{}
		entries, _ := os.ReadDir(folder) // Without them the stack is reported as not followed.
		for _, entry := range entries {
			if !entry.Type().IsRegular() || !strings.HasSuffix(entry.Name(), ".assets.json") {
				continue
			}
			if manifest, _ := cfntemplate.LoadDocument(filepath.Join(folder, entry.Name())); manifest.Get("files") != nil {
				for key, asset := range manifest.Get("files").Fields {
					l.assets[folder][assetHash.FindString(key)] = asset.Get("source").Get("path").String()
				}
			}
		}
	}
	return l.assets[folder][hash]
}

// addStackSets adds the stack that each stack set deploys.
func (l *loader) addStackSets(parent *Stack, depth int) error {
	// A body that is built with Fn::Sub is read as it would be in some account.
	e := &cfntemplate.Evaluator{Template: parent.Template, Parameters: parent.Parameters, Partition: "aws",
		AccountID: cmp.Or(parent.Account, "123456789012"), Region: cmp.Or(parent.Region, "us-east-1")}
	given := &cfntemplate.Evaluator{Template: parent.Template, Parameters: parent.Parameters, IgnoreDefaults: true}
	for _, r := range parent.Template.Resources {
		if r.Type != native.StackSet || given.LeftOut(r) {
			continue
		}
		template, whyNot, err := l.stackSetTemplate(e, r)
		if err != nil {
			return err
		}
		if depth > 0 {
			template, whyNot = nil, "it is inside another"
		}
		if template == nil {
			parent.Template.Gaps = append(parent.Template.Gaps, cfntemplate.Gap{File: r.File, Line: r.Line, What: "the stack set " + r.LogicalID, Why: whyNot})
			continue
		}
		name, _ := e.Value(r.Properties.Get("StackSetName")) // The logical id will do.
		stack := &Stack{Name: "StackSet", Set: r, SetIn: parent.Template, Dormant: e.LeftOut(r),
			Group: fmt.Sprint("stack set ", append(cfntemplate.Strings(name), r.LogicalID)[0])}
		if place := cmp.Or(parent.Account, parent.Group); place != "" {
			stack.Group += " of " + place
		}
		if err := l.add(stack, template, stackSetParameters(e, r), depth+1); err != nil {
			return err
		}
	}
	return parent.Template.OverBudget()
}

func (l *loader) stackSetTemplate(e *cfntemplate.Evaluator, r *cfntemplate.Resource) (template *cfntemplate.Template, whyNot string, err error) {
	body := r.Properties.Get("TemplateBody")
	if body == nil {
		return l.findTemplate(r)
	}
	value, _ := e.Value(body) // What cannot be evaluated is reported as not followed.
	text, known := value.(string)
	if body.Kind == cfntemplate.Scalar { // A dynamic reference in it is the inner template's.
		text, known = body.Text, true
	}
	if !known {
		return nil, "its TemplateBody holds a value that only AWS knows", nil
	}
	template, err = cfntemplate.ParseEmbedded(r.File, body, text)
	return template, "", err
}

// stackSetParameters leaves out a value that is not known, so that it is treated as one that was not given.
func stackSetParameters(e *cfntemplate.Evaluator, r *cfntemplate.Resource) map[string]string {
	parameters := map[string]string{}
	r.Properties.Get("Parameters").Visit(func(n *cfntemplate.Node) {
		key := n.Get("ParameterKey").String()
		if value, _ := e.Value(n.Get("ParameterValue")); key != "" && value != nil && cfntemplate.Known(value) {
			parameters[key] = strings.Join(cfntemplate.Strings(value), ",")
		}
	})
	return parameters
}
