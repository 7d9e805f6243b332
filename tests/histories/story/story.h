#ifndef TESTS_HISTORIES_STORY_H
#define TESTS_HISTORIES_STORY_H

/** Plays the seed's story on the stage, in the current folder. Once for each process. */
void play_story(int seed);

#endif
