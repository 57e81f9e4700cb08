export * from "./assignment";
export * from "./boundary";
export * from "./force-detach";
export * from "./options";
export * from "./permission-set";
export * from "./principals";
export * from "./provider";
