package chaos

func init() {
	flows = append(flows,
		flow{name: "create, parked", onSet: true, parks: true, after: list(policyP), want: has(policyP)},
		flow{name: "delete, parked", onSet: true, parks: true, before: list(policyP)},
	)
}
