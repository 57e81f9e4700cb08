package cfntemplate

import (
	"slices"
	"strings"
)

const (
	samTransform      = "AWS::Serverless-2016-10-31"
	languageTransform = "AWS::LanguageExtensions"
)

// Expand returns a copy with the parts of AWS's transforms that bear on attachments
// carried out: each Fn::ForEach over a known list, and the roles that SAM generates.
func (t *Template) Expand(parameters map[string]string) (*Template, error) {
	unroller := unroller{evaluator: &Evaluator{Template: t, Parameters: parameters}}
	root, err := unroller.copy(t.Root, nil)
	if err != nil {
		return nil, err
	}
	expanded, err := fromRoot(t.File, root)
	if err == nil && t.uses(samTransform) {
		expanded.addSAMRoles()
	}
	return expanded, err
}

func (t *Template) uses(transform string) bool {
	return slices.Contains(t.Root.Get("Transform").texts(), transform)
}

// hasMacro reports whether a transform may change the template in any way at all.
func (t *Template) hasMacro() bool {
	transform := t.Root.Get("Transform")
	return t.Root.Get("Resources").Get("Fn::Transform") != nil || len(transform.keys()) > 0 ||
		slices.ContainsFunc(transform.texts(), func(name string) bool { return name != samTransform && name != languageTransform })
}

func (t *Template) extended() bool { return t.hasMacro() || t.uses(languageTransform) }

// mayGenerate reports whether a transform may add a resource that the template does not declare.
func (t *Template) mayGenerate(id string) bool {
	return t.hasMacro() || len(t.Loops) > 0 || t.uses(samTransform) && t.samMayGenerate(id)
}

// resourceAttributes may stand beside Properties. The last two are SAM's.
var resourceAttributes = strings.Fields(`Type Properties Condition DependsOn Metadata DeletionPolicy UpdateReplacePolicy
	CreationPolicy UpdatePolicy Version Description Fn::Transform Connectors IgnoreGlobals`)

// StrayKeys are the keys of a resource that are no resource attribute, unless a macro may read them.
func (t *Template) StrayKeys(r *Resource) []string {
	return slices.DeleteFunc(slices.Clone(r.Node.Keys), func(key string) bool {
		return slices.Contains(resourceAttributes, key) || isLoop(key) || t.hasMacro()
	})
}
