package cfnapi

// deployed is the definition of the stack that a call names.
func (a *API) deployed(r request) (definition, error) {
	s, status := a.find(r.Get("StackName"))
	if s == nil {
		return definition{}, invalid("Stack with id %s does not exist", r.Get("StackName"))
	}
	d := s.inForce(status)
	if d.template == nil {
		return d, refuse("InvalidAction", "cfnapi does not know the template of stack %s, which it did not deploy", s.name)
	}
	return d, nil
}

func (a *API) getTemplate(r request) (object, *operation, error) {
	d, err := a.deployed(r)
	return object{"TemplateBody": d.body}, nil, err
}

func (a *API) summariseTemplate(r request) (object, *operation, error) {
	d, err := r.template(definition{})
	if r.Has("StackName") {
		d, err = a.deployed(r)
	}
	if err != nil {
		return nil, nil, err
	}
	var parameters []object
	if section := d.template.Root.Get("Parameters"); section != nil {
		for _, key := range section.Keys {
			p := section.Get(key)
			parameters = append(parameters, object{"ParameterKey": key, "ParameterType": p.Get("Type").String(), "DefaultValue": p.Get("Default").String()})
		}
	}
	out := object{"Description": d.template.Root.Get("Description").String(), "Parameters": parameters}
	if needed := d.capability(); needed != "" {
		out["Capabilities"] = []string{needed}
	}
	return out, nil, nil
}
