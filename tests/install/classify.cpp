// A user's program.   classify MODEL INPUT.npy OUTPUT.npy

#include <graphopt/graphopt.h>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const graphopt::Session session(argv[1]);
  graphopt::save_npy(argv[3], session.run({{session.inputs()[0].name, graphopt::load_npy(argv[2])}})[0]);
}
